import { useEffect, useEffectEvent } from "react";

/** Whether an event began in a place where keys type text. */
export function inText(event: Event): boolean {
  const [target] = event.composedPath();
  return (
    target instanceof HTMLElement && (target.isContentEditable || target.matches("input, textarea, select"))
  );
}

/** Listens on the whole page, except while a dialog is open. */
export function usePageEvent<Name extends keyof DocumentEventMap>(
  name: Name,
  handle: (event: DocumentEventMap[Name]) => void,
) {
  const onEvent = useEffectEvent(handle);
  useEffect(() => {
    const listener = (event: DocumentEventMap[Name]) =>
      document.querySelector("dialog[open]") || onEvent(event);
    document.addEventListener(name, listener);
    return () => document.removeEventListener(name, listener);
  }, [name]);
}

/** Keys are written as `delete` or `mod+shift+z`, where `mod` is Ctrl or ⌘. */
export function useShortcuts(
  actions: Record<string, (() => void) | undefined>,
  applies = (_: Event) => true,
) {
  usePageEvent("keydown", (event) => {
    const keys = [
      (event.ctrlKey || event.metaKey) && "mod",
      event.shiftKey && "shift",
      event.key?.toLowerCase(),
    ];
    const shortcut = keys.filter(Boolean).join("+");
    if (!Object.hasOwn(actions, shortcut) || !applies(event)) return;
    event.preventDefault();
    actions[shortcut]?.();
  });
}
