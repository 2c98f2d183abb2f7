// The frame around every view.
import { Component, type ReactNode, useEffect, useRef } from "react";
import { sentence } from "./format.js";
import { Icon } from "./parts/icon.js";
import { Empty, Notice, Problem } from "./parts/layout.js";
import { spellOutUnseen, Text } from "./parts/text.js";
import { linkTo, usePlace } from "./place.js";
import { useServerStatus } from "./polling.js";
import { setTheme, THEMES, useTheme } from "./theme.js";
import { AccessView } from "./views/access.js";
import { ApprovalsView } from "./views/approvals.js";
import { AuditView } from "./views/audit.js";
import { BlackboardView } from "./views/blackboard.js";
import { BudgetsView, BudgetView } from "./views/budgets.js";
import { HostQuestions } from "./views/host-questions.js";
import { OverviewView } from "./views/overview.js";
import { RunView } from "./views/run.js";
import { RunsView } from "./views/runs.js";
import { SkillsView, SkillView } from "./views/skills.js";
import { SwarmsView, SwarmView } from "./views/swarms.js";

/** `One` is shown in place of `All` when the address has an id. */
export const VIEWS = [
  { name: "overview", All: OverviewView, One: undefined },
  { name: "approvals", All: ApprovalsView, One: undefined },
  { name: "skills", All: SkillsView, One: SkillView },
  { name: "runs", All: RunsView, One: RunView },
  { name: "budgets", All: BudgetsView, One: BudgetView },
  { name: "swarms", All: SwarmsView, One: SwarmView },
  { name: "blackboard", All: BlackboardView, One: undefined },
  { name: "audit", All: AuditView, One: undefined },
  { name: "access", All: AccessView, One: undefined },
] as const;

/** One record of an unexpected shape must not take the other views with it. */
class Contained extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};
  static getDerivedStateFromError = (error: unknown) => ({ error });
  override render(): ReactNode {
    if (this.state.error === undefined) return this.props.children;
    const fix = "Read it with the `cordon` command instead.";
    return <Problem of={{ message: `This cannot be shown: ${this.state.error}`, fix }} />;
  }
}

function Sidebar({ current }: { current: string }) {
  const { requests = 0, project = "", env, link } = useServerStatus();
  const { theme } = useTheme();
  return (
    <aside className="sidebar">
      <div className="brand">
        <img src="/icon.svg" alt="" width="30" height="30" />
        <div>
          <strong>Cordon</strong>
          <small title={spellOutUnseen(project)}>
            <Text>{[project.split(/[/\\]/).at(-1), env].filter(Boolean).join(" · ")}</Text>
          </small>
        </div>
      </div>
      <nav aria-label="Views">
        {VIEWS.map(({ name }, index) => (
          <a key={name} href={linkTo(name)} aria-current={name === current ? "page" : undefined}>
            <Icon name={name} />
            <span className="grow">{sentence(name)}</span>
            {name === "approvals" && requests > 0 ? (
              <span className="count">{requests}</span>
            ) : (
              <span aria-hidden="true" className="hint">
                {index}
              </span>
            )}
          </a>
        ))}
      </nav>
      <footer>
        <p className={`link ${link}`}>{link === "live" ? "Live" : "Not connected"}</p>
        <fieldset className="switch" aria-label="Theme">
          {THEMES.map((one) => (
            <button key={one} type="button" aria-pressed={one === theme} onClick={() => setTheme(one)}>
              {sentence(one)}
            </button>
          ))}
        </fieldset>
      </footer>
    </aside>
  );
}

export function Shell() {
  const { link, requests = 0, questions = 0 } = useServerStatus();
  const waiting = requests + questions;
  const { view, params } = usePlace();
  const { name, All, One } = VIEWS.find((one) => one.name === view) ?? VIEWS[0];
  const id = One && params.id;
  const key = `${name} ${id}`;
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    document.title = `${waiting ? `(${waiting}) ` : ""}${sentence(name)} · Cordon`;
  }, [name, waiting]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: it marks the arrival at another view or page.
  useEffect(() => {
    scrollTo(0, 0);
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
  }, [key, params.offset, params.before]);

  if (link === "connecting") return null;
  if (link === "locked") {
    return (
      <main className="locked">
        <Empty icon="lock" title="This needs a new link" command="cordon console">
          Each link works once. Press Enter in the terminal where the console runs to get another, or start it
          again. If you never opened this link, someone else has: stop that console.
        </Empty>
      </main>
    );
  }
  return (
    <div className="shell">
      <button type="button" className="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Sidebar current={name} />
      <main ref={main} tabIndex={-1} className="stack">
        {link === "lost" && (
          <Notice tone="warn">The console is not answering. This may be out of date.</Notice>
        )}
        <HostQuestions />
        <Contained key={key}>{One && id ? <One id={id} /> : <All />}</Contained>
      </main>
    </div>
  );
}
