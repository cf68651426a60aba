import { useSyncExternalStore } from "react";

/** A value that lives outside the component tree, so that any code may set it. */
export function createStore<T>(value: T) {
  const listeners = new Set<() => void>();
  const subscribe = (listener: () => void) => {
    listeners.add(listener);
    return () => listeners.delete(listener);
  };
  return {
    useValue: () => useSyncExternalStore(subscribe, () => value),
    update(change: (current: T) => T) {
      value = change(value);
      for (const listener of listeners) listener();
    },
  };
}
