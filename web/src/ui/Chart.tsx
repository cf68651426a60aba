import { digits } from "./format";

interface Series {
  name: string;
  tone: string;
  points: { at: number; value: number }[];
}

const WIDTH = 600;
const HEIGHT = 120;
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

/** The smallest of 2, 4, 10, 20, 40… that holds the value, so that half of it is whole too. */
function ceiling(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([2, 4].find((step) => step * power >= value) ?? 10);
}

const rounded = (value: number) => digits(value < 10 ? Math.round(value * 10) / 10 : Math.round(value));

export function Chart({
  label,
  series,
  from,
  to,
}: {
  label: string;
  series: Series[];
  from: number;
  to: number;
}) {
  const top = ceiling(Math.max(0, ...series.flatMap(({ points }) => points.map(({ value }) => value))));
  const x = (at: number) => (((at - from) / (to - from)) * WIDTH).toFixed(1);
  const y = (value: number) => (HEIGHT - (value / top) * HEIGHT).toFixed(1);
  return (
    <figure className="chart" aria-label={label}>
      <figcaption>
        {series.map(({ name, tone, points }) => (
          <span key={name} className={`legend ${tone}`}>
            {name} <strong>{rounded(points.at(-1)?.value ?? 0)}</strong>
          </span>
        ))}
      </figcaption>
      <div className="axis upright">
        {[top, top / 2, 0].map((tick) => (
          <span key={tick}>{digits(tick)}</span>
        ))}
      </div>
      <svg viewBox={`0 0 ${WIDTH} ${HEIGHT}`} preserveAspectRatio="none" aria-hidden="true">
        <path className="grid" d={[0, HEIGHT / 2, HEIGHT].map((level) => `M0 ${level}H${WIDTH}`).join("")} />
        {series.toReversed().map(({ name, tone, points }) => {
          const line = points.map(({ at, value }) => `${x(at)},${y(value)}`).join(" ");
          return (
            <g key={name} className={tone}>
              <polygon points={`${x(points[0]?.at ?? to)},${HEIGHT} ${line} ${WIDTH},${HEIGHT}`} />
              <polyline points={line} />
            </g>
          );
        })}
      </svg>
      <div className="axis">
        <span>{clock.format(from)}</span>
        <span>{clock.format(to)}</span>
      </div>
    </figure>
  );
}
