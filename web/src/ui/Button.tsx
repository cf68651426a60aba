import type { LucideIcon } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";
import { Link } from "wouter";

interface Look {
  icon?: LucideIcon;
  tone?: "plain" | "primary" | "danger" | "quiet";
}

export function Button({ icon: Icon, tone = "plain", children, ...rest }: Look & ComponentProps<"button">) {
  return (
    <button type="button" className={`button ${tone}`} {...rest}>
      {Icon && <Icon />}
      {children}
    </button>
  );
}

export function LinkButton({
  icon: Icon,
  tone = "plain",
  to,
  children,
}: Look & { to: string; children: ReactNode }) {
  return (
    <Link className={`button ${tone}`} to={to}>
      {Icon && <Icon />}
      {children}
    </Link>
  );
}

export function IconButton({
  icon: Icon,
  label,
  ...rest
}: { icon: LucideIcon; label: string } & ComponentProps<"button">) {
  return (
    <button type="button" className="button quiet square" aria-label={label} title={label} {...rest}>
      <Icon />
    </button>
  );
}
