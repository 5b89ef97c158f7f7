import { render } from "preact";
import "../shared/theme";
import type { TraceFile } from "../dashboard/api";
import "../dashboard/dashboard.css";
import { Shell } from "../dashboard/shell";
import { pageData } from "../shared/exact";
import type { TimeWindow } from "../shared/window";

render(
  <Shell {...pageData<{ files: TraceFile[]; window?: TimeWindow }>()} />,
  document.getElementById("page")!,
);
