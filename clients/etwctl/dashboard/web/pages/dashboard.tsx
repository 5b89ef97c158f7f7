import { render } from "preact";
import "../shared/theme";
import type { TraceFile } from "../dashboard/api";
import "../dashboard/dashboard.css";
import { Shell } from "../dashboard/shell";
import { pageData } from "../shared/exact";
import { ignoreStrayClicks } from "../shared/press";
import type { TimeWindow } from "../shared/window";

ignoreStrayClicks();
render(
  <Shell {...pageData<{ files: TraceFile[]; window?: TimeWindow }>()} />,
  document.getElementById("page")!,
);
