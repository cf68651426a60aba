import { useLayoutEffect } from "react";
import type { AroundNavHandler } from "wouter";
import { confirm } from "../ui/confirm";

const QUESTION = { title: "Leave without saving?", text: "Your changes will be lost.", action: "Leave" };

/** The address of an editor that has unsaved changes. */
let unsaved: URL | null = null;

/** While `dirty`, following a link, going back or closing the tab asks first. */
export function useUnsavedWarning(dirty: boolean) {
  useLayoutEffect(() => {
    unsaved = dirty ? new URL(location.href) : null;
    return () => {
      unsaved = null;
    };
  }, [dirty]);
}

/** Must be called before the router listens: when the browser has gone back, that must not hear of it yet. */
export function watchLeaving() {
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  addEventListener("popstate", async (event) => {
    if (!unsaved || location.pathname === unsaved.pathname) return;
    event.stopImmediatePropagation();
    history.pushState(null, "", unsaved);
    if (!(await confirm(QUESTION))) return;
    unsaved = null;
    history.back();
  });
}

/** A navigation that replaces the address stays on the same subject, and needs no question. */
export const askBeforeLeaving: AroundNavHandler = async (navigate, to, options) => {
  if (!unsaved || options?.replace || (await confirm(QUESTION))) navigate(to, options);
};
