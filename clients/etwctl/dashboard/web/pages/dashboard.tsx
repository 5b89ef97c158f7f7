import { render } from "preact";
import "../shared/theme";
import type { TraceFile } from "../dashboard/api";
import "../dashboard/dashboard.css";
import { Shell } from "../dashboard/shell";
import { pageData } from "../shared/exact";

render(<Shell {...pageData<{ files: TraceFile[] }>()} />, document.getElementById("page")!);
