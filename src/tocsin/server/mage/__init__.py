"""Mage's routes for runs, schedules, backfills and events, over the same operations as our own."""

from fastapi import APIRouter, Depends

from tocsin.server.auth import authenticate
from tocsin.server.mage import backfills, runs, schedules

router = APIRouter(prefix="/api", tags=["Mage"], dependencies=[Depends(authenticate)])
for module in (runs, schedules, backfills):
    router.include_router(module.router)
