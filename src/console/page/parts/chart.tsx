import { type ChartConfiguration, Chart as ChartJs } from "chart.js/auto";
import { useEffect, useRef } from "react";
import { useTheme } from "../theme.js";
import { spellOutUnseen } from "./text.js";

ChartJs.defaults.plugins.legend.display = false;
Object.assign(ChartJs.defaults, { animation: false, maintainAspectRatio: false });

const MAX_LABEL_CHARACTERS = 24;

/** Times along an axis stay level, and keep apart. */
export const TIME_TICKS = { maxRotation: 0, autoSkipPadding: 16 };

export type Drawing = ChartConfiguration<"bar" | "line">;
/** Gives the colour that one of the style sheet's variables has in the present theme. */
export type Palette = (name: string) => string;

export function chartLabel(text: string): string {
  const shown = spellOutUnseen(text);
  return shown.length > MAX_LABEL_CHARACTERS ? `${shown.slice(0, MAX_LABEL_CHARACTERS)}…` : shown;
}

/** `label` says what the chart shows, for those who cannot see it. */
export function Chart(props: { label: string; height: number; draw(colour: Palette): Drawing }) {
  const { label, height, draw } = props;
  const canvas = useRef<HTMLCanvasElement>(null);
  const chart = useRef<ChartJs<"bar" | "line">>(undefined);
  const { isDark } = useTheme();
  // biome-ignore lint/correctness/useExhaustiveDependencies: a chart takes its default colours when it is made.
  useEffect(
    () => () => {
      chart.current?.destroy();
      chart.current = undefined;
    },
    [isDark],
  );
  useEffect(() => {
    const element = canvas.current;
    if (element === null) return;
    const colour: Palette = (name) => {
      element.style.color = `var(--${name})`;
      return getComputedStyle(element).color;
    };
    Object.assign(ChartJs.defaults, { color: colour("muted"), borderColor: colour("line") });
    ChartJs.defaults.font.family = getComputedStyle(element).fontFamily;
    const drawing = draw(colour);
    if (chart.current)
      Object.assign(chart.current, { data: drawing.data, options: drawing.options }).update();
    else chart.current = new ChartJs(element, drawing);
  });
  return (
    <div className="chart" style={{ height }}>
      <canvas ref={canvas} role="img" aria-label={spellOutUnseen(label)} />
    </div>
  );
}

/** `of` maps each label to its colour's variable. */
export const Legend = ({ of }: { of: Record<string, string> }) =>
  Object.entries(of).map(([label, colour]) => (
    <span key={label} className="key">
      <i style={{ background: `var(--${colour})` }} />
      {label}
    </span>
  ));
