export {
  type AgentConnection,
  connectionId,
  forgetConnection,
  readConnections,
  saveConnection,
} from "./agent-connections.js";
export {
  addedLinks,
  leadsToSkill,
  removeEmptyFolders,
  rootsWithSkills,
  syncSkillLinks,
  wantedLinks,
} from "./skill-links.js";
