import { useEffect } from "react";
import type { AroundNavHandler } from "wouter";
import { confirm } from "../ui/confirm";

let unsaved = false;

/** While `dirty`, following a link or closing the tab asks first. */
export function useUnsavedWarning(dirty: boolean) {
  useEffect(() => {
    if (!dirty) return;
    const warn = (event: Event) => event.preventDefault();
    unsaved = true;
    addEventListener("beforeunload", warn);
    return () => {
      unsaved = false;
      removeEventListener("beforeunload", warn);
    };
  }, [dirty]);
}

/** A navigation that replaces the address stays on the same subject, and needs no question. */
export const askBeforeLeaving: AroundNavHandler = async (navigate, to, options) => {
  const question = { title: "Leave without saving?", text: "Your changes will be lost.", action: "Leave" };
  if (!unsaved || options?.replace || (await confirm(question))) navigate(to, options);
};
