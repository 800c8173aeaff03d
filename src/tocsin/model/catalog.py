"""The `catalog:` of `tocsin.yaml`: what three-part names and volumes stand for."""

from tocsin.model.fields import Section


class CatalogSettings(Section):
    pass
