-- A project's database as the first schema's code left it when it was killed, with a row in every table.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE alerts (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	kind TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	pipeline TEXT NOT NULL, 
	title TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	run_id INTEGER, 
	trigger_id INTEGER, 
	created_at BIGINT NOT NULL
);
INSERT INTO "alerts" VALUES(1,'failure','failure:2:0','sales','sales: run 2 failed','block ''extract'' failed: it broke
From trigger ''hook'', for 2027-06-01 10:00:00 UTC.',2,2,1811844000000000);
CREATE TABLE attempts (
	run_id INTEGER NOT NULL, 
	block TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	status TEXT NOT NULL, 
	started_at BIGINT NOT NULL, 
	finished_at BIGINT, 
	error TEXT, 
	output BLOB, 
	superseded BOOLEAN NOT NULL, 
	PRIMARY KEY (run_id, block, number), 
	CONSTRAINT attempts_run_id_fkey FOREIGN KEY(run_id) REFERENCES runs (id)
);
INSERT INTO "attempts" VALUES(1,'extract',1,'completed',1811844000000000,1811844000000000,NULL,X'80044E2E',0);
INSERT INTO "attempts" VALUES(1,'load',1,'completed',1811844000000000,1811844000000000,NULL,X'80044E2E',0);
INSERT INTO "attempts" VALUES(2,'extract',1,'failed',1811844000000000,1811844000000000,'it broke',NULL,0);
INSERT INTO "attempts" VALUES(3,'extract',1,'completed',1811844000000000,1811844000000000,NULL,X'80044E2E',0);
INSERT INTO "attempts" VALUES(4,'extract',1,'completed',1811844000000000,1811844000000000,NULL,X'80044E2E',0);
INSERT INTO "attempts" VALUES(3,'load',1,'completed',1811844000000000,1811844000000000,NULL,X'80044E2E',0);
INSERT INTO "attempts" VALUES(4,'load',1,'completed',1811844000000000,1811844000000000,NULL,X'80044E2E',0);
INSERT INTO "attempts" VALUES(5,'extract',1,'completed',1811847600000000,1811847600000000,NULL,X'80044E2E',0);
INSERT INTO "attempts" VALUES(5,'load',1,'running',1811847600000000,NULL,NULL,NULL,0);
CREATE TABLE audit (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	at BIGINT NOT NULL, 
	actor TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	action TEXT NOT NULL, 
	name TEXT NOT NULL, 
	pipeline TEXT, 
	trigger_id INTEGER, 
	changes JSON NOT NULL
);
INSERT INTO "audit" VALUES(1,1811842200000000,'triggers.yaml','trigger','created','hourly','sales',1,'{"name": {"old": null, "new": "hourly"}, "tags": {"old": null, "new": ["finance"]}, "status": {"old": null, "new": "active"}, "schedule_interval": {"old": null, "new": "@hourly"}, "settings.skip_if_previous_running": {"old": null, "new": true}, "enabled": {"old": null, "new": true}, "in_code": {"old": null, "new": true}}');
INSERT INTO "audit" VALUES(2,1811842200000000,'triggers.yaml','trigger','created','hook','sales',2,'{"name": {"old": null, "new": "hook"}, "status": {"old": null, "new": "active"}, "schedule_type": {"old": null, "new": "api"}, "enabled": {"old": null, "new": true}, "in_code": {"old": null, "new": true}}');
INSERT INTO "audit" VALUES(3,1811842200000000,'triggers.yaml','trigger','created','files','sales',3,'{"file_arrival.wait_after_last_change_seconds": {"old": null, "new": 86400.0}, "file_arrival.url": {"old": null, "new": "landing/"}, "name": {"old": null, "new": "files"}, "enabled": {"old": null, "new": true}, "in_code": {"old": null, "new": true}}');
INSERT INTO "audit" VALUES(4,1811842200000000,'triggers.yaml','trigger','created','tables','sales',4,'{"table_update.table_names": {"old": null, "new": ["main.s.orders"]}, "name": {"old": null, "new": "tables"}, "enabled": {"old": null, "new": true}, "in_code": {"old": null, "new": true}}');
INSERT INTO "audit" VALUES(5,1811842200000000,'admin','user','created','analyst',NULL,NULL,'{"kind": {"old": null, "new": "user"}, "admin": {"old": null, "new": false}}');
INSERT INTO "audit" VALUES(6,1811842200000000,'admin','grant','granted','analyst','sales',NULL,'{"level": {"old": null, "new": "CAN_VIEW"}}');
INSERT INTO "audit" VALUES(7,1811842200000000,'admin','token','created','analyst',NULL,NULL,'{"id": {"old": null, "new": 1}}');
INSERT INTO "audit" VALUES(8,1811842200000000,'admin','user','password changed','analyst',NULL,NULL,'{}');
INSERT INTO "audit" VALUES(9,1811842200000000,'admin','trigger','created','made in the UI','sales',5,'{"name": {"old": null, "new": "made in the UI"}, "status": {"old": null, "new": "active"}, "schedule_interval": {"old": null, "new": "0 23 * * *"}, "enabled": {"old": null, "new": true}, "in_code": {"old": null, "new": false}}');
CREATE TABLE backfills (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	pipeline TEXT NOT NULL, 
	request JSON NOT NULL, 
	definition JSON, 
	anchor BIGINT NOT NULL, 
	status TEXT NOT NULL, 
	reason TEXT, 
	total BIGINT NOT NULL, 
	already_done BIGINT NOT NULL, 
	cursor BIGINT NOT NULL, 
	retry_after_run INTEGER, 
	retry_until_run INTEGER, 
	created_at BIGINT NOT NULL, 
	finished_at BIGINT
);
INSERT INTO "backfills" VALUES(1,'sales','{"pipeline": "sales", "start_datetime": "2027-01-01T00:00:00", "end_datetime": "2027-01-02T00:00:00", "interval_type": "day"}',NULL,1811844000000000,'completed',NULL,2,0,1798848000000000,NULL,NULL,1811844000000000,1811844000000000);
CREATE TABLE data_states (
	trigger_id INTEGER NOT NULL, 
	since BIGINT NOT NULL, 
	error TEXT, 
	is_denied BOOLEAN NOT NULL, 
	waiting_for TEXT, 
	first_change_at BIGINT, 
	last_change_at BIGINT, 
	last_run_ended_at BIGINT, 
	last_fired_at BIGINT, 
	window_began_at BIGINT, 
	firings_in_window INTEGER NOT NULL, 
	backoff_seconds FLOAT NOT NULL, 
	PRIMARY KEY (trigger_id), 
	CONSTRAINT data_states_trigger_id_fkey FOREIGN KEY(trigger_id) REFERENCES triggers (id)
);
INSERT INTO "data_states" VALUES(3,1811842200000000,NULL,0,'waiting for 1 d without a change',1811844000000000,1811844000000000,NULL,NULL,NULL,0,0.0);
INSERT INTO "data_states" VALUES(4,1811842200000000,NULL,0,'waiting for a change in main.s.orders',NULL,NULL,NULL,NULL,NULL,0,0.0);
CREATE TABLE decisions (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	trigger_id INTEGER NOT NULL, 
	outcome TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	count BIGINT NOT NULL, 
	first_slot BIGINT, 
	last_slot BIGINT, 
	run_id INTEGER, 
	first_at BIGINT NOT NULL, 
	last_at BIGINT NOT NULL, 
	CONSTRAINT decisions_trigger_id_fkey FOREIGN KEY(trigger_id) REFERENCES triggers (id)
);
INSERT INTO "decisions" VALUES(1,1,'fired','on schedule',1,1811844000000000,1811844000000000,1,1811844000000000,1811844000000000);
INSERT INTO "decisions" VALUES(2,2,'fired','API request',1,NULL,NULL,2,1811844000000000,1811844000000000);
INSERT INTO "decisions" VALUES(3,3,'waiting','waiting for 1 d without a change',1,NULL,NULL,NULL,1811844000000000,1811844000000000);
INSERT INTO "decisions" VALUES(4,1,'fired','on schedule',1,1811847600000000,1811847600000000,5,1811847600000000,1811847600000000);
CREATE TABLE deliveries (
	alert_id INTEGER NOT NULL, 
	destination TEXT NOT NULL, 
	status TEXT NOT NULL, 
	failures INTEGER NOT NULL, 
	error TEXT, 
	due_at BIGINT, 
	PRIMARY KEY (alert_id, destination), 
	CONSTRAINT deliveries_alert_id_fkey FOREIGN KEY(alert_id) REFERENCES alerts (id)
);
INSERT INTO "deliveries" VALUES(1,'64865d58440be4d6','pending',0,NULL,1811844000000000);
CREATE TABLE facts (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "facts" VALUES('hold','');
INSERT INTO "facts" VALUES('id','83ee60df');
CREATE TABLE grants (
	principal TEXT NOT NULL, 
	pipeline TEXT NOT NULL, 
	source TEXT NOT NULL, 
	level TEXT NOT NULL, 
	PRIMARY KEY (principal, pipeline, source)
);
INSERT INTO "grants" VALUES('analyst','sales','database','CAN_VIEW');
CREATE TABLE graphs (
	id TEXT NOT NULL, 
	definition TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "graphs" VALUES('e700bda3d3317e6cfcfe0aca68a7e4ba','{"blocks":[{"uuid":"extract","command":"true"},{"uuid":"load","upstream_blocks":["extract"],"command":"true"}],"retry_config":{}}');
CREATE TABLE location_watches (
	trigger_id INTEGER NOT NULL, 
	location_id INTEGER NOT NULL, 
	since BIGINT NOT NULL, 
	baseline_until BIGINT, 
	PRIMARY KEY (trigger_id), 
	CONSTRAINT location_watches_trigger_id_fkey FOREIGN KEY(trigger_id) REFERENCES triggers (id), 
	CONSTRAINT location_watches_location_id_fkey FOREIGN KEY(location_id) REFERENCES locations (id)
);
INSERT INTO "location_watches" VALUES(3,1,1811842200000000,NULL);
CREATE TABLE locations (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	url TEXT NOT NULL
);
INSERT INTO "locations" VALUES(1,'$PROJECT/landing');
CREATE TABLE pending_files (
	trigger_id INTEGER NOT NULL, 
	location_id INTEGER NOT NULL, 
	path BLOB NOT NULL, 
	size BIGINT NOT NULL, 
	modified_ns BIGINT NOT NULL, 
	is_present BOOLEAN NOT NULL, 
	is_released BOOLEAN NOT NULL, 
	PRIMARY KEY (trigger_id, location_id, path), 
	CONSTRAINT pending_files_trigger_id_fkey FOREIGN KEY(trigger_id) REFERENCES triggers (id), 
	CONSTRAINT pending_files_location_id_fkey FOREIGN KEY(location_id) REFERENCES locations (id)
);
INSERT INTO "pending_files" VALUES(3,1,X'612E637376',1,1798237493863036524,1,1);
CREATE TABLE pipelines (
	name TEXT NOT NULL, 
	graph_id TEXT, 
	error TEXT, 
	problems JSON NOT NULL, 
	PRIMARY KEY (name), 
	CONSTRAINT pipelines_graph_id_fkey FOREIGN KEY(graph_id) REFERENCES graphs (id)
);
INSERT INTO "pipelines" VALUES('sales','e700bda3d3317e6cfcfe0aca68a7e4ba',NULL,'[]');
CREATE TABLE runs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	pipeline TEXT NOT NULL, 
	graph_id TEXT NOT NULL, 
	origin TEXT NOT NULL, 
	lane TEXT NOT NULL, 
	"key" TEXT, 
	status TEXT NOT NULL, 
	reason TEXT, 
	trigger_id INTEGER, 
	trigger_name TEXT, 
	backfill_id INTEGER, 
	parent_run_id INTEGER, 
	parent_block TEXT, 
	execution_date BIGINT NOT NULL, 
	previous_slot BIGINT, 
	next_slot BIGINT, 
	variables JSON NOT NULL, 
	event JSON NOT NULL, 
	allow_blocks_to_fail BOOLEAN NOT NULL, 
	timeout FLOAT, 
	timeout_status TEXT NOT NULL, 
	timed_out BOOLEAN NOT NULL, 
	sla_at BIGINT, 
	sla_missed BOOLEAN NOT NULL, 
	retries INTEGER NOT NULL, 
	stop_status TEXT, 
	owner TEXT, 
	lease_until BIGINT, 
	created_at BIGINT NOT NULL, 
	started_at BIGINT, 
	finished_at BIGINT, 
	CONSTRAINT runs_graph_id_fkey FOREIGN KEY(graph_id) REFERENCES graphs (id), 
	CONSTRAINT runs_trigger_id_fkey FOREIGN KEY(trigger_id) REFERENCES triggers (id), 
	CONSTRAINT runs_backfill_id_fkey FOREIGN KEY(backfill_id) REFERENCES backfills (id)
);
INSERT INTO "runs" VALUES(1,'sales','e700bda3d3317e6cfcfe0aca68a7e4ba','schedule','trigger:1','2027-06-01T10:00:00+00:00','completed',NULL,1,'hourly',NULL,NULL,NULL,1811844000000000,1811840400000000,1811847600000000,'{}','{}',0,NULL,'failed',0,NULL,0,0,NULL,NULL,NULL,1811844000000000,1811844000000000,1811844000000000);
INSERT INTO "runs" VALUES(2,'sales','e700bda3d3317e6cfcfe0aca68a7e4ba','api','trigger:2','order 7','failed','block ''extract'' failed: it broke',2,'hook',NULL,NULL,NULL,1811844000000000,NULL,NULL,'{"region": "Z\u00fcrich"}','{}',0,NULL,'failed',0,NULL,0,0,NULL,NULL,NULL,1811844000000000,1811844000000000,1811844000000000);
INSERT INTO "runs" VALUES(3,'sales','e700bda3d3317e6cfcfe0aca68a7e4ba','backfill','backfill:1','2027-01-01T00:00:00+00:00','completed',NULL,NULL,NULL,1,NULL,NULL,1798761600000000,1798675200000000,1798848000000000,'{}','{}',0,NULL,'failed',0,NULL,0,0,NULL,NULL,NULL,1811844000000000,1811844000000000,1811844000000000);
INSERT INTO "runs" VALUES(4,'sales','e700bda3d3317e6cfcfe0aca68a7e4ba','backfill','backfill:1','2027-01-02T00:00:00+00:00','completed',NULL,NULL,NULL,1,NULL,NULL,1798848000000000,1798761600000000,1798934400000000,'{}','{}',0,NULL,'failed',0,NULL,0,0,NULL,NULL,NULL,1811844000000000,1811844000000000,1811844000000000);
INSERT INTO "runs" VALUES(5,'sales','e700bda3d3317e6cfcfe0aca68a7e4ba','schedule','trigger:1','2027-06-01T11:00:00+00:00','running',NULL,1,'hourly',NULL,NULL,NULL,1811847600000000,1811844000000000,1811851200000000,'{}','{}',0,NULL,'failed',0,NULL,0,0,NULL,'server:e7d2adc7dac2',1811847615000000,1811847600000000,1811847600000000,NULL);
CREATE TABLE seen_files (
	location_id INTEGER NOT NULL, 
	path BLOB NOT NULL, 
	size BIGINT NOT NULL, 
	modified_ns BIGINT NOT NULL, 
	arrived_ns BIGINT NOT NULL, 
	tag TEXT NOT NULL, 
	gone_at BIGINT, 
	PRIMARY KEY (location_id, path), 
	CONSTRAINT seen_files_location_id_fkey FOREIGN KEY(location_id) REFERENCES locations (id)
)
 WITHOUT ROWID

;
INSERT INTO "seen_files" VALUES(1,X'612E637376',1,1798237493863036524,1798237493863036524,'',NULL);
CREATE TABLE sessions (
	digest TEXT NOT NULL, 
	principal TEXT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "sessions" VALUES('43acd921c7396c6338e9c4b5ee40efeb59cdebdbe180ec5a6765ebadbaf1e8dd','analyst',1812447000000000);
CREATE TABLE table_watches (
	trigger_id INTEGER NOT NULL, 
	source TEXT NOT NULL, 
	name TEXT NOT NULL, 
	via JSON NOT NULL, 
	cursor JSON, 
	version BIGINT, 
	previous_version BIGINT, 
	changed_at BIGINT, 
	was_replaced BOOLEAN NOT NULL, 
	has_existed BOOLEAN NOT NULL, 
	PRIMARY KEY (trigger_id, source), 
	CONSTRAINT table_watches_trigger_id_fkey FOREIGN KEY(trigger_id) REFERENCES triggers (id)
);
INSERT INTO "table_watches" VALUES(4,'delta:$PROJECT/lake/orders','main.s.orders','["main.s.orders"]','{"version": 0, "size": 1105, "digest": "bb99de3e5126e7933b5d962c", "tag": null, "made_at": 1798237483.769, "origin": "bb99de3e5126e7933b5d962c", "replaced": false}',0,0,NULL,0,1);
CREATE TABLE tokens (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	principal TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	comment TEXT, 
	created_at BIGINT NOT NULL, 
	expires_at BIGINT
);
INSERT INTO "tokens" VALUES(1,'analyst','4843dde5c0302b031e492e12e82e50792dc379b7c4b6415eeda0c37e53becadc',NULL,1811842200000000,NULL);
CREATE TABLE triggers (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	version INTEGER NOT NULL, 
	pipeline TEXT NOT NULL, 
	name TEXT NOT NULL, 
	token TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	definition JSON, 
	error TEXT, 
	flag TEXT, 
	in_code BOOLEAN NOT NULL, 
	file_token_digest TEXT, 
	enabled BOOLEAN NOT NULL, 
	first_enabled_at BIGINT, 
	cursor BIGINT, 
	next_at BIGINT, 
	due_at BIGINT, 
	spent BOOLEAN NOT NULL, 
	failures INTEGER NOT NULL, 
	deleted_at BIGINT, 
	type TEXT, 
	frequency TEXT, 
	tags TEXT NOT NULL, 
	search_text TEXT NOT NULL
);
INSERT INTO "triggers" VALUES(1,2,'sales','hourly','716178a082701475c96911facdbe8bb4',1811842200000000,'{"name": "hourly", "tags": ["finance"], "status": "active", "schedule_interval": "@hourly", "settings": {"skip_if_previous_running": true}}',NULL,NULL,1,NULL,1,1811842200000000,1811847600000000,1811851200000000,1811851200000000,0,0,NULL,'schedule','@hourly','
finance
','sales
hourly

finance');
INSERT INTO "triggers" VALUES(2,0,'sales','hook','f01329cff194ad151472dd1547922cf3',1811842200000000,'{"name": "hook", "status": "active", "schedule_type": "api"}',NULL,NULL,1,NULL,1,1811842200000000,1811842200000000,NULL,NULL,0,0,NULL,'api',NULL,'
','sales
hook
');
INSERT INTO "triggers" VALUES(3,4,'sales','files','ac9f989c2aa72d2bb5bfcfce5e282534',1811842200000000,'{"file_arrival": {"wait_after_last_change_seconds": 86400.0, "url": "landing/"}, "name": "files"}',NULL,NULL,1,NULL,1,1811842200000000,1811842200000000,1811930400000000,1811930400000000,0,0,NULL,'file_arrival',NULL,'
','sales
files
');
INSERT INTO "triggers" VALUES(4,2,'sales','tables','009773f6909164e7a2994f7820d5c3be',1811842200000000,'{"table_update": {"table_names": ["main.s.orders"]}, "name": "tables"}',NULL,NULL,1,NULL,1,1811842200000000,1811842200000000,NULL,NULL,0,0,NULL,'table_update',NULL,'
','sales
tables
');
INSERT INTO "triggers" VALUES(5,0,'sales','made in the UI','8d41bee580450617154d35c3b67bb7d3',1811842200000000,'{"name": "made in the UI", "status": "active", "schedule_interval": "0 23 * * *"}',NULL,NULL,0,NULL,1,1811842200000000,1811842200000000,1811890800000000,1811890800000000,0,0,NULL,'schedule','0 23 * * *','
','sales
made in the ui
');
CREATE TABLE users (
	name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	admin BOOLEAN NOT NULL, 
	password_hash TEXT, 
	created_at BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "users" VALUES('analyst','user',0,'$argon2id$v=19$m=65536,t=3,p=4$VXH9URR4C/br6Jpzu2jQcg$FodS3F9mVnmMF2dNJOeXoX8nb9Jpx8BZ/F8SLav48nQ',1811842200000000);
CREATE UNIQUE INDEX triggers_by_name ON triggers (pipeline, name) WHERE deleted_at IS NULL;
CREATE INDEX triggers_due ON triggers (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX backfills_by_status ON backfills (status);
CREATE UNIQUE INDEX alerts_once ON alerts ("key");
CREATE UNIQUE INDEX tokens_by_digest ON tokens (digest);
CREATE INDEX sessions_by_principal ON sessions (principal, expires_at);
CREATE INDEX grants_by_pipeline ON grants (pipeline);
CREATE INDEX audit_by_pipeline ON audit (pipeline, id);
CREATE INDEX audit_by_time ON audit (at);
CREATE INDEX audit_by_trigger ON audit (trigger_id, id);
CREATE UNIQUE INDEX locations_by_url ON locations (url);
CREATE INDEX runs_by_trigger ON runs (trigger_id, id) WHERE trigger_id IS NOT NULL;
CREATE INDEX runs_by_status ON runs (status, id);
CREATE INDEX runs_by_date ON runs (pipeline, execution_date);
CREATE INDEX runs_by_lane_status ON runs (lane, status, id);
CREATE INDEX runs_by_backfill ON runs (backfill_id, id) WHERE backfill_id IS NOT NULL;
CREATE INDEX runs_by_parent ON runs (parent_run_id, id) WHERE parent_run_id IS NOT NULL;
CREATE INDEX runs_by_sla ON runs (sla_at) WHERE sla_at IS NOT NULL;
CREATE UNIQUE INDEX runs_once ON runs (lane, origin, "key") WHERE "key" IS NOT NULL;
CREATE INDEX runs_by_pipeline_status ON runs (pipeline, status, id);
CREATE INDEX runs_by_pipeline ON runs (pipeline, id);
CREATE INDEX decisions_by_trigger ON decisions (trigger_id, id);
CREATE INDEX decisions_without_run ON decisions (last_slot) WHERE run_id IS NULL;
CREATE INDEX deliveries_due ON deliveries (destination, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX location_watches_by_location ON location_watches (location_id);
CREATE INDEX seen_files_gone ON seen_files (location_id, gone_at) WHERE gone_at IS NOT NULL;
CREATE INDEX pending_files_ready ON pending_files (trigger_id, is_present, is_released);
CREATE INDEX pending_files_by_path ON pending_files (location_id, path);
CREATE INDEX table_watches_by_source ON table_watches (source);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('triggers',5);
INSERT INTO "sqlite_sequence" VALUES('audit',9);
INSERT INTO "sqlite_sequence" VALUES('locations',1);
INSERT INTO "sqlite_sequence" VALUES('tokens',1);
INSERT INTO "sqlite_sequence" VALUES('runs',5);
INSERT INTO "sqlite_sequence" VALUES('decisions',4);
INSERT INTO "sqlite_sequence" VALUES('alerts',1);
INSERT INTO "sqlite_sequence" VALUES('backfills',1);
COMMIT;
