import { CircleAlert, KeyRound, LockKeyhole, type LucideIcon, SearchX, Unplug } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError } from "../api/http";
import { Notice } from "./Notice";

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon: Icon, title, action, children }: EmptyProps) {
  return (
    <div className="empty">
      <span className="empty-icon">
        <Icon />
      </span>
      <h2>{title}</h2>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}

export function Loading({ text = "Loading…" }: { text?: string }) {
  return (
    <div className="empty loading" role="status">
      <span className="spinner" />
      <p>{text}</p>
    </div>
  );
}

function explain(error: Error): [icon: LucideIcon, title: string, remedy: string] {
  const { status, reason } = error instanceof ApiError ? error : { status: -1, reason: "" };
  if (reason === "ConsoleGone") {
    return [Unplug, "Disconnected", "Run “headrace console” again and open the address that it prints."];
  }
  if (reason === "BadLaunchToken") {
    return [
      KeyRound,
      "This browser is not signed in",
      "Open the address that “headrace console” printed, then this link again.",
    ];
  }
  if (status === 401)
    return [KeyRound, "The cluster refused your credentials", "Sign in to the cluster again."];
  if (status === 403) {
    return [
      LockKeyhole,
      "You do not have access",
      "Choose another namespace, or ask an administrator for the role headrace-viewer or edit in this one.",
    ];
  }
  if (status === 404) return [SearchX, "Not found", "Check the namespace and the name."];
  if (status >= 502) {
    return [
      Unplug,
      "The cluster does not answer",
      "The console keeps trying. Check your network, or run “headrace doctor”.",
    ];
  }
  return [CircleAlert, "That did not work", ""];
}

export function Failure({ error }: { error: Error }) {
  const [icon, title, remedy] = explain(error);
  return (
    <div role="alert">
      <Empty icon={icon} title={title} action={<p className="cause">{error.message}</p>}>
        {remedy}
      </Empty>
    </div>
  );
}

interface LoadedProps<T> {
  query: { data: T | undefined; error: Error | null };
  children: (data: T) => ReactNode;
}

/** Shows a query's data, and keeps the last data on screen under a warning while refreshing fails. */
export function Loaded<T>({ query: { data, error }, children }: LoadedProps<T>) {
  if (data === undefined) return error ? <Failure error={error} /> : <Loading />;
  const [, title, remedy] = error ? explain(error) : [];
  return (
    <>
      {error && (
        <Notice tone="warn">
          <strong>{title}.</strong> What you see may be out of date. {remedy || error.message}
        </Notice>
      )}
      {children(data)}
    </>
  );
}
