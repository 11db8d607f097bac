"""Prints, as JSON, what pyodata reads from the simulator's services."""

import json
import sys

import pyodata
import requests

ORDER = ["VBELN", "ERDAT", "ERZET", "NETWR", "WAERK", "KUNNR"]


def orders(entities: list) -> list[str]:
    rows = []
    for entity in entities:
        cells = {name: getattr(entity, name) for name in ORDER}
        cells["ERDAT"] = cells["ERDAT"].strftime("%Y%m%d")
        rows.append(",".join(map(str, cells.values())))
    return rows


def main(url: str) -> None:
    session = requests.Session()
    session.auth, session.trust_env = ("DEMO", "demo"), False
    tables = pyodata.Client(f"{url}/sap/opu/odata/sap/ZTABLES_SRV", session)
    sales = pyodata.Client(f"{url}/sap/opu/odata/sap/ZSALES_SRV", session)
    catalog = pyodata.Client(f"{url}/sap/opu/odata/IWFND/CATALOGSERVICE;v=2", session)
    odp, subscribed = sales.entity_sets.EntityOf2LIS_11_VAHDR, sales.functions.SubscribedToEntityOf2LIS_11_VAHDR

    def paged(entity_set, prefer: str) -> list:
        request = entity_set.get_entities()
        request.add_headers({"Prefer": prefer})
        page = request.execute()
        entities = list(page)
        while page.next_url:
            page = entity_set.get_entities().next_url(page.next_url).execute()
            entities += page
        return entities

    result = {
        "services": [service.Title for service in catalog.entity_sets.ServiceCollection.get_entities().execute()],
        "table": orders(tables.entity_sets.VBAK.get_entities().execute()),
        "filtered": orders(tables.entity_sets.VBAK.get_entities().filter("WAERK eq 'EUR'").top(3).execute()),
    }
    before = subscribed.execute()
    result["odp"] = orders(paged(odp, "odata.track-changes, odata.maxpagesize=25"))
    history = sales.entity_sets.DeltaLinksOfEntityOf2LIS_11_VAHDR.get_entities().execute()
    result["history"] = [token.IsInitialLoad for token in history]
    result["subscribed"] = [
        flag["SubscribedToEntityOf2LIS_11_VAHDR"]["SubscribedFlag"] for flag in (before, subscribed.execute())
    ]
    print(json.dumps(result))


if __name__ == "__main__":
    main(sys.argv[1])
