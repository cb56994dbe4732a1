import { get, request } from "./api.js";

const LONGEST_PAUSE = 1500;
const MISSES = 5; // a job outlives a restart of the server, and so should whoever follows it

export function unfinished({ status }) {
  return status === "queued" || status === "running";
}

/** Poll a job, eagerly at first, telling `onProgress` of each state. Resolves to the job as it ended. */
export async function follow(job, onProgress) {
  for (let pause = 40, missed = 0; unfinished(job); pause = Math.min(pause * 1.4, LONGEST_PAUSE)) {
    onProgress(job);
    await new Promise((resolve) => setTimeout(resolve, pause * 2 ** missed));
    try {
      job = await get(`/api/v1/jobs/${job.id}`);
      missed = 0;
    } catch (error) {
      if (error.code || ++missed > MISSES) throw error;
    }
  }
  return job;
}

/** Stop a job. One that has just ended by itself is left so. */
export async function cancel(job) {
  await request(`/api/v1/jobs/${job.id}/cancel`, "POST").catch((error) => {
    if (error.code !== "conflict") throw error;
  });
}
