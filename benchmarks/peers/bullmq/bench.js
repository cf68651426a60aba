// node bench.js PORT (drain | through | enqueue | latency) COUNT [AT_ONCE] prints what it measured, as JSON.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

import { Queue, Worker } from "bullmq";

const [port, task, ...numbers] = process.argv.slice(2);
const [count, concurrency] = numbers.map(Number);
const connection = { host: "127.0.0.1", port: Number(port) };
const queue = new Queue("bench", { connection });
const pad = process.env.PAD;
const { delay, ids, limiter, forward } = JSON.parse(process.env.OPTIONS);
const BULK = 1000;

// The same clock in every process of a machine.
const seconds = () => Number(process.hrtime.bigint()) / 1e9;

const job = (id) => ({
  name: "job",
  data: { id, pad },
  opts: { ...(delay && { delay }), ...(ids && { jobId: `job-${id}` }) },
});

async function fill() {
  for (let first = 0; first < count; first += BULK) {
    const length = Math.min(BULK, count - first);
    await queue.addBulk(Array.from({ length }, (_, n) => job(first + n)));
  }
}

// Runs in a process of its own, as a worker does. `completed` fires once Redis has recorded the job.
async function work() {
  const waits = [];
  const next = forward && new Queue("next", { connection });
  const handle = async ({ data }) => {
    if (data.sent) waits[data.id] = seconds() - data.sent;
    if (next) await next.add("job", data);
    return { id: data.id };
  };
  const worker = new Worker("bench", handle, { connection, concurrency, autorun: false, ...(limiter && { limiter }) });
  let left = count;
  const finished = new Promise((resolve) => worker.on("completed", () => --left || resolve()));
  await worker.waitUntilReady();
  process.send("ready");
  const began = seconds();
  worker.run();
  await finished;
  await new Promise((resolve) => process.send({ took: seconds() - began, waits }, resolve));
}

async function withWorker(meanwhile) {
  const child = fork(process.argv[1], [port, "work", count, concurrency ?? 1], { serialization: "advanced" });
  await once(child, "message");
  const [[result]] = await Promise.all([once(child, "message"), meanwhile?.()]);
  assert.equal(await queue.getCompletedCount(), count);
  return result;
}

async function drain() {
  await fill();
  return (await withWorker()).took;
}

async function through() {
  const { took } = await withWorker(fill);
  assert.equal(await new Queue("next", { connection }).getWaitingCount(), forward ? count : 0);
  return took;
}

async function enqueue() {
  const began = seconds();
  await fill();
  const took = seconds() - began;
  assert.equal(await queue.getWaitingCount(), count);
  return took;
}

async function latency() {
  const { waits } = await withWorker(async () => {
    for (let id = 0; id < count; id++) {
      await queue.add("job", { id, pad, sent: seconds() });
      await sleep(Number(process.env.PAUSE) * 1000);
    }
  });
  return waits;
}

await queue.waitUntilReady();
const measured = await { drain, through, enqueue, latency, work }[task]();
process.stdout.write(JSON.stringify(measured) ?? "", () => process.exit());
