// Light or dark: the system's choice, until a person makes their own.
import { useSyncExternalStore } from "react";

export const THEMES = ["auto", "light", "dark"] as const;
type Theme = (typeof THEMES)[number];

const THEME_KEY = "cordon-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

const chosen = (): Theme => THEMES.find((theme) => theme === localStorage.getItem(THEME_KEY)) ?? "auto";

export function setTheme(theme: Theme = chosen()): void {
  localStorage.setItem(THEME_KEY, theme);
  document.documentElement.dataset.theme = theme;
  systemIsDark.dispatchEvent(new Event("change"));
}

function subscribe(listener: () => void): () => void {
  systemIsDark.addEventListener("change", listener);
  return () => systemIsDark.removeEventListener("change", listener);
}

export function useTheme(): { theme: Theme; isDark: boolean } {
  const theme = useSyncExternalStore(subscribe, chosen);
  const isSystemDark = useSyncExternalStore(subscribe, () => systemIsDark.matches);
  return { theme, isDark: theme === "auto" ? isSystemDark : theme === "dark" };
}
