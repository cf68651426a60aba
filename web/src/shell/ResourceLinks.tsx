import { Link } from "wouter";
import { useOnCluster } from "../api/resources";
import { Blank } from "../ui/Badge";
import { useLinks } from "./links";

type Named = { name: string | null | undefined };

export function QueueLink({ name }: Named) {
  const links = useLinks();
  const page = useOnCluster() ? links.queue : links.editQueue;
  return name ? <Link to={page(name)}>{name}</Link> : <Blank />;
}

export function FlowLink({ name }: Named) {
  const links = useLinks();
  return name ? <Link to={links.flow(name)}>{name}</Link> : <Blank />;
}

export function RunLink({ queue = "", job }: { queue?: string; job: string }) {
  return (
    <Link className="code" to={useLinks().run(queue, job)}>
      {job}
    </Link>
  );
}
