import { useState } from "react";
import { useParam } from "../ui/filters";

const RECENT = {
  "": "Any time",
  "5m": "Last 5 minutes",
  "1h": "Last hour",
  "24h": "Last 24 hours",
  "7d": "Last 7 days",
};
const RANGE = "range";

/** The address holds UTC, so that a link means the same in every zone; the box shows local time. */
function Moment({ param, label }: { param: string; label: string }) {
  const [value, setValue] = useParam(param);
  const time = new Date(value);
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16);
  return (
    <label className="row">
      {label}
      <input
        type="datetime-local"
        defaultValue={local}
        onChange={(event) => setValue(new Date(event.target.value).toJSON() ?? "")}
      />
    </label>
  );
}

export function Period() {
  const [since, setSince] = useParam("since");
  const [until, setUntil] = useParam("until");
  const [ranged, setRanged] = useState(Boolean(until) || !Object.hasOwn(RECENT, since));
  function choose(choice: string) {
    setRanged(choice === RANGE);
    setSince(choice === RANGE ? "" : choice);
    setUntil("");
  }
  return (
    <>
      <select
        aria-label="Filter by time"
        value={ranged ? RANGE : since}
        onChange={(event) => choose(event.target.value)}
      >
        {Object.entries({ ...RECENT, [RANGE]: "Between two times" }).map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
      {ranged && <Moment param="since" label="From" />}
      {ranged && <Moment param="until" label="To" />}
    </>
  );
}
