import { defineConfig } from "vite";

export default defineConfig({
  build: {
    outDir: "../runtime/headrace/console/static",
    emptyOutDir: true,
    target: ["chrome123", "firefox128", "safari18"],
    assetsInlineLimit: 0, // The page's security policy allows no data: addresses.
    license: { fileName: "licenses.txt" },
    rolldownOptions: {
      checks: { moduleLevelDirective: false },
      // Libraries get files of their own, so that a change to the page rewrites little of the committed build.
      output: {
        codeSplitting: {
          groups: [
            {
              name: "react",
              test: /node_modules.(react|react-dom|scheduler|use-sync-external-store|@tanstack|wouter)\b/,
            },
            { name: "yaml", test: /node_modules.yaml\b/ },
            { name: "codemirror", test: /node_modules.(@codemirror|@lezer)/ },
            { name: "graph", test: /node_modules.(@xyflow|@dagrejs)/ },
          ],
        },
      },
    },
  },
});
