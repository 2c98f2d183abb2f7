const CIRCLE = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";

const PATHS = {
  overview: "M3 12h4l3-7l4 14l3-7h4",
  access: "M3 15a4 4 0 1 0 8 0a4 4 0 1 0-8 0M10 12l9-8M16 7l3 3",
  approvals: "M12 3l8 3v6c0 4.5-3.3 7.7-8 9c-4.7-1.3-8-4.5-8-9V6zM8.5 12l2.5 2.5l4.5-5",
  skills: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5l8-4.5M12 12v9",
  runs: `${CIRCLE}M10 8.5v7l5.5-3.5z`,
  budgets: "M4 4v16h16M8.5 16v-4M13 16V8M17.5 16v-6",
  swarms: "M4 6h8M8 12h9M13 18h7",
  blackboard: "M4 5h16v11H4zM8 9h8M8 12.5h4M8 20l1.5-4M16 20l-1.5-4",
  audit: "M6 3h9l4 4v14H6zM9.5 11h6M9.5 15h6",
  search: "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l4.5 4.5",
  good: `${CIRCLE}M8.5 12l2.5 2.5l4.5-5`,
  warn: "M12 4l9 16H3zM12 10v4.5M12 17.2v.1",
  bad: `${CIRCLE}M9 9l6 6M15 9l-6 6`,
  info: `${CIRCLE}M12 11v5M12 8v.1`,
  lock: "M5 11h14v10H5zM8 11V7.5a4 4 0 0 1 8 0V11",
  back: "M14 6l-6 6l6 6",
};

export type IconName = keyof typeof PATHS;

export const Icon = ({ name }: { name: IconName }) => (
  <svg className="icon" viewBox="0 0 24 24" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);
