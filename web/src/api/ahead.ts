/** Requests that are sent while the bundle still loads, and are handed to the first page that makes them. */
const KEPT_MS = 10_000;

const sent = new Map<string, Promise<Response>>();

export function sendAhead(request: Request): Promise<Response> {
  sent.set(request.url, fetch(request));
  setTimeout(() => sent.delete(request.url), KEPT_MS);
  return Promise.resolve(new Response(null, { status: 204 }));
}

export function send(request: Request): Promise<Response> {
  const response = request.method === "GET" && sent.get(request.url);
  sent.delete(request.url);
  return response || fetch(request);
}
