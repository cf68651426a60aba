import { lazy } from "react";
import { Redirect, Route, Switch, useLocation } from "wouter";
import { useNamespace, useSession } from "../api/resources";
import { FlowList } from "../flows/FlowList";
import { Notifications } from "../flows/Notifications";
import { Journal } from "../journal/Journal";
import { RunPage } from "../journal/RunPage";
import { QueueList } from "../queues/QueueList";
import { QueuePage } from "../queues/QueuePage";
import { Boundary } from "./Boundary";
import { linksIn } from "./links";
import { TopBar } from "./TopBar";

const FlowEditor = lazy(() => import("../editor/FlowEditor"));
const QueueEditor = lazy(() => import("../editor/QueueEditor"));

const PAGES = {
  queues: QueueList,
  "queues/:name": QueuePage,
  "queues/:name/edit": QueueEditor,
  "new/queues": QueueEditor,
  flows: FlowList,
  "flows/:name": FlowEditor,
  "new/flows": FlowEditor,
  journal: Journal,
  "journal/run": RunPage,
  notifications: Notifications,
};

function Namespace() {
  const [location] = useLocation();
  const home = linksIn(useNamespace()).list("queues");
  return (
    <>
      <TopBar />
      <main id="content" tabIndex={-1}>
        <Boundary key={location}>
          <Switch>
            {Object.entries(PAGES).map(([path, Page]) => (
              <Route key={path} path={`/ns/:namespace/${path}`}>
                <Page />
              </Route>
            ))}
            <Redirect to={home} replace />
          </Switch>
        </Boundary>
      </main>
    </>
  );
}

export function App() {
  const { namespace, file } = useSession();
  return (
    <Switch>
      <Route path="/ns/:namespace/*?" component={Namespace} />
      <Redirect to={linksIn(namespace).list(file ? "flows" : "queues")} replace />
    </Switch>
  );
}
