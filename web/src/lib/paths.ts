const pipeline = (name: string) => `/pipelines/${encodeURIComponent(name)}`;

/** The addresses of pages. */
export const paths = {
  pipeline,
  pipelineTriggers: (name: string) => `${pipeline(name)}/triggers`,
  pipelineState: (name: string) => `${pipeline(name)}/state`,
  newTrigger: (name: string) => `${pipeline(name)}/triggers/new`,
  trigger: (name: string, id: number) => `${pipeline(name)}/triggers/${id}`,
  editTrigger: (name: string, id: number) => `${pipeline(name)}/triggers/${id}/edit`,
  status: (name: string, days: number) => `/status?pipeline=${encodeURIComponent(name)}&days=${days}`,
  run: (id: number) => `/runs/${id}`,
  backfill: (id: number) => `/backfills/${id}`,
};
