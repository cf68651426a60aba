import { ChevronRight } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { Link } from "wouter";

interface HeadingProps {
  title: string;
  parent?: { title: string; to: string };
  badges?: ReactNode;
}

export function Heading({ title, parent, badges }: HeadingProps) {
  useEffect(() => {
    document.title = `${title} · Headrace`;
  }, [title]);
  return (
    <div className="heading">
      {parent && (
        <>
          <Link to={parent.to}>{parent.title}</Link>
          <ChevronRight />
        </>
      )}
      <h1>{title}</h1>
      {badges}
    </div>
  );
}

export function Page({
  actions,
  children,
  ...heading
}: HeadingProps & { actions?: ReactNode; children: ReactNode }) {
  return (
    <div className="page">
      <div className="row spread">
        <Heading {...heading} />
        <div className="row">{actions}</div>
      </div>
      {children}
    </div>
  );
}

export function Card({ title, aside, children }: { title?: string; aside?: ReactNode; children: ReactNode }) {
  return (
    <section className="card" aria-label={title}>
      {(title || aside) && (
        <header>
          {title && <h2>{title}</h2>}
          {aside}
        </header>
      )}
      {children}
    </section>
  );
}

/** Named values side by side. */
export function Facts({ of, large }: { of: Record<string, ReactNode>; large?: boolean }) {
  return (
    <dl className={large ? "facts large" : "facts"}>
      {Object.entries(of).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
