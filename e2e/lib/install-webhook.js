/** A step of `make test-setup`: starts the receiver that the chart's webhook posts to. */
import { sharedNamespace, startSite } from "./site.js";

await startSite(await sharedNamespace.create(), "webhook");
