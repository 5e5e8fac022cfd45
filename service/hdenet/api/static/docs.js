import { call, storedKey } from "./client.js";

const spec = await (await call("openapi.json")).json();
spec.servers = [{ url: new URL(".", location).href.replace(/\/$/, "") }];
const ui = SwaggerUIBundle({
  spec,
  dom_id: "#swagger",
  tryItOutEnabled: true,
  validatorUrl: null,
  onComplete: () => storedKey() && ui.preauthorizeApiKey("key", storedKey()),
});
