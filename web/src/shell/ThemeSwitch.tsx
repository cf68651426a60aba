import { Moon, Sun } from "lucide-react";
import { useLayoutEffect, useState } from "react";
import { IconButton } from "../ui/Button";

const THEME = "headrace.theme";

/** The system's theme holds until the user chooses one. */
export function ThemeSwitch() {
  const [chosen, setChosen] = useState(() => localStorage.getItem(THEME));
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = chosen ?? "";
  }, [chosen]);
  const dark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const other = dark ? "light" : "dark";
  const choose = () => {
    localStorage.setItem(THEME, other);
    setChosen(other);
  };
  return <IconButton icon={dark ? Sun : Moon} label={`Use the ${other} theme`} onClick={choose} />;
}
