import { useQuery } from "@tanstack/react-query";
import { Redirect, Route, Switch, useLocation } from "wouter";
import { loadSetting, SettingContext, useNamespace } from "../api/resources";
import { FlowEditor } from "../editor/FlowEditor";
import { QueueEditor } from "../editor/QueueEditor";
import { FlowList } from "../flows/FlowList";
import { Notifications } from "../flows/Notifications";
import { Journal } from "../journal/Journal";
import { RunPage } from "../journal/RunPage";
import { QueueList } from "../queues/QueueList";
import { QueuePage } from "../queues/QueuePage";
import { Loaded } from "../ui/states";
import { Boundary } from "./Boundary";
import { linksIn } from "./links";
import { TopBar } from "./TopBar";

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
  const query = useQuery({ queryKey: ["setting"], queryFn: loadSetting, staleTime: "static" });
  return (
    <Loaded query={query}>
      {(setting) => (
        <SettingContext value={setting}>
          <Switch>
            <Route path="/ns/:namespace/*?" component={Namespace} />
            <Redirect
              to={linksIn(setting.session.namespace).list(setting.session.file ? "flows" : "queues")}
              replace
            />
          </Switch>
        </SettingContext>
      )}
    </Loaded>
  );
}
