"""The names of directory statements, and z/VM's way of abbreviating."""

from collections.abc import Iterator

# The capitals of each name are its shortest form.
_STATEMENTS = """
    ACcount ACIgroup APPCpass AUTOlog BUILD CLass COMMand Console CPU CRYPto D8ONECMD DASDopt
    DATEFormat Dedicate DIRectory DUMPDEV GLOBALDefs GLOBALOpts IDentity INclude IOPRIOrity Ipl
    IUCV Link LOAD LOADDEV LOGONBY MACHine MAXSTORage Mdisk MINIopt NAMEsave NICDEF NOPDATA Option
    POOL POSIXGLIST POSIXGROUP POSIXINFO POSIXOPT Profile SCReen SHAre SPEcial Spool SPOOLFile
    STDEvopt STORage SUBCONFig SYSAFFIN User VMRELOCate XAUTOlog XCONFig XSTORE
"""
ENTRY_STATEMENTS = frozenset({"USER", "IDENTITY", "PROFILE", "SUBCONFIG"})
GLOBAL_STATEMENTS = frozenset({"DIRECTORY", "GLOBALDEFS", "GLOBALOPTS", "LOAD", "POSIXGROUP"})


def spellings(name: str) -> Iterator[str]:
    """`STORage` gives STOR, STORA, STORAG and STORAGE."""
    shortest = len(name.rstrip("abcdefghijklmnopqrstuvwxyz"))
    return (name[:length].upper() for length in range(shortest, len(name) + 1))


def full_names(names: str) -> dict[str, str]:
    """Maps every spelling of each name in a blank-separated list to the name in full."""
    return {spelling: name.upper() for name in names.split() for spelling in spellings(name)}


STATEMENTS = full_names(_STATEMENTS) | {"CMD": "COMMAND"}
