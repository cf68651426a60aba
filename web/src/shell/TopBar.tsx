import { Bell, FileCode, Layers, ScrollText, Server, Workflow } from "lucide-react";
import { Link, useLocation } from "wouter";
import { useSession } from "../api/resources";
import logo from "../logo.svg";
import { capitalized } from "../ui/format";
import { useLinks } from "./links";
import { NamespacePicker } from "./NamespacePicker";
import { ThemeSwitch } from "./ThemeSwitch";

const IN_A_FILE = { queues: Layers, flows: Workflow };
const ON_A_CLUSTER = { ...IN_A_FILE, journal: ScrollText, notifications: Bell };

export function TopBar() {
  const { file, context } = useSession();
  const links = useLinks();
  const [location] = useLocation();
  const section = /^\/ns\/[^/]+\/(?:new\/)?(\w+)/.exec(location)?.[1] ?? "queues";
  return (
    <header className="top-bar">
      <a className="skip" href="#content">
        Skip to the content
      </a>
      <span className="brand">
        <img src={logo} alt="" />
        Headrace
      </span>
      <nav aria-label="Sections">
        {Object.entries(file ? IN_A_FILE : ON_A_CLUSTER).map(([name, Icon]) => (
          <Link key={name} to={links.list(name)} aria-current={name === section ? "page" : undefined}>
            <Icon />
            {capitalized(name)}
          </Link>
        ))}
      </nav>
      <span className="source" title={file ?? "The kubeconfig's context"}>
        {file ? <FileCode /> : <Server />}
        <span>{file ?? context}</span>
      </span>
      {!file && <NamespacePicker section={section} />}
      <ThemeSwitch />
    </header>
  );
}
