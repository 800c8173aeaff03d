"""When things happen: presets, Unix cron, Quartz and fixed intervals. Nothing here reads a clock."""

from tocsin.schedules.base import Schedule
from tocsin.schedules.cron_schedule import CronSchedule, DstRule, cron
from tocsin.schedules.dialects import PRESETS, Dialect
from tocsin.schedules.periodic_schedule import Unit, periodic
from tocsin.schedules.zones import zone

__all__ = ["PRESETS", "CronSchedule", "Dialect", "DstRule", "Schedule", "Unit", "cron", "periodic", "zone"]
