"""Has saprfclib serve one call from the simulator, or erpl-pyrfc send it a call by tRFC."""

import argparse
import threading
import time

import saprfclib
from read_table import confine, connect

FUNCTION = "STFC_CONNECTION"


def serve(port: int) -> None:
    """Registers as PEER. The port must be one of SAP's, from 3300 to 3399."""
    server = saprfclib.RfcServer({"program_id": "PEER", "gwhost": "127.0.0.1", "gwserv": f"sapgw{port - 3300:02}"})
    directions = {"REQUTEXT": saprfclib.RFC_IMPORT, "ECHOTEXT": saprfclib.RFC_EXPORT}
    fields = [saprfclib.FieldDesc(name, 0, 255, 0, 510, 0, 0, direction=way) for name, way in directions.items()]
    called = threading.Event()

    def echo(inputs: dict[str, str]) -> dict[str, str]:
        called.set()
        return {"ECHOTEXT": "Echo: " + inputs["REQUTEXT"].strip()}

    server.function(FUNCTION, saprfclib.FunctionDesc(FUNCTION, fields))(echo)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    assert called.wait(20), "no call came"
    time.sleep(1)  # For the answer to go out.


def send(port: int) -> None:
    """Activates a DataSource. This library puts no tables in a transaction, so it can send no IDoc."""
    inputs = {"I_OLTPSOURCE": "0MATERIAL_ATTR", "I_SLOGSYS": "SIMCLNT100", "I_RLOGSYS": "SPILE01"}
    inputs |= {"I_TFSTRUC": "/BIC/PEER", "I_TFMETHOD": "T"}
    sap = connect("erpl-pyrfc", port, {})
    unit = sap.initialize_unit(background=False)
    sap.fill_and_submit_unit(unit, [("RSAG_DATASOURCE_ACTIVATE", inputs)])
    sap.confirm_unit(unit)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["serve", "send"])
    parser.add_argument("port", type=int)
    args = parser.parse_args()
    confine({args.port})
    (serve if args.action == "serve" else send)(args.port)
