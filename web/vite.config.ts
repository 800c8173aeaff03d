import { defineConfig } from "vite";

const server = process.env.TOCSIN_URL ?? "http://127.0.0.1:6789";

export default defineConfig({
  build: {
    outDir: "../src/tocsin/server/static",
    emptyOutDir: true,
    target: "es2022",
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 800,
    rollupOptions: {
      // Libraries mark their modules "use client", which means nothing without server rendering.
      onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning),
    },
  },
  server: { proxy: { "/api": server } },
});
