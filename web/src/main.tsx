import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { adoptToken } from "./api/http";
import { App } from "./shell/App";
import { askBeforeLeaving, watchLeaving } from "./shell/leaving";
import { Confirmation } from "./ui/confirm";
import { Toasts } from "./ui/toasts";
import "./styles/index.css";

adoptToken();
watchLeaving();
addEventListener("hashchange", () => adoptToken() && location.reload());

// Live queries are asked again soon anyway, and loopback works with no network.
const queries = new QueryClient({
  defaultOptions: {
    queries: { retry: false, networkMode: "always", refetchOnWindowFocus: false },
    mutations: { networkMode: "always" },
  },
});

createRoot(document.getElementById("root") as HTMLElement).render(
  <QueryClientProvider client={queries}>
    <Router aroundNav={askBeforeLeaving}>
      <App />
    </Router>
    <Confirmation />
    <Toasts />
  </QueryClientProvider>,
);
