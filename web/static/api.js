// The server's routes. A refusal becomes an Error with the server's message, and the fault's place if it has one.

import { inOurWords } from "./words.js";

async function checked(request) {
  const response = await request.catch(() =>
    Promise.reject(new Error("The server is not responding. Check that kb serve is still running.")),
  );
  if (response.ok) return response;
  if (!response.headers.get("content-type")?.includes("json")) throw new Error(await response.text());
  const { message, line, column } = await response.json();
  throw Object.assign(new Error(inOurWords(message)), { line, column });
}

export async function get(route, parameters, signal) {
  return (await checked(fetch(`api/${route}?${new URLSearchParams(parameters)}`, { signal }))).json();
}

export function post(route, body, signal) {
  const headers = { "Content-Type": "application/json" };
  return checked(fetch(`api/${route}`, { method: "POST", headers, body: JSON.stringify(body), signal }));
}
