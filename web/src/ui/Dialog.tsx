import { X } from "lucide-react";
import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { Button, IconButton } from "./Button";

interface Props {
  title: string;
  wide?: boolean;
  /** The buttons beside Cancel. One of type `submit` calls `onSubmit`. */
  actions: ReactNode;
  onSubmit?: () => void;
  onClose: () => void;
  children: ReactNode;
}

export function Dialog({ title, wide, actions, onSubmit, onClose, children }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("textarea, input, footer button")?.focus();
    return () => dialog?.close(); // Closing hands the focus back.
  }, []);
  return (
    <dialog ref={ref} className={wide ? "wide" : undefined} aria-labelledby={heading} onCancel={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit?.();
        }}
      >
        <header>
          <h2 id={heading}>{title}</h2>
          <IconButton icon={X} label="Close" onClick={onClose} />
        </header>
        <div className="dialog-body stack">{children}</div>
        <footer>
          <Button onClick={onClose}>Cancel</Button>
          {actions}
        </footer>
      </form>
    </dialog>
  );
}
