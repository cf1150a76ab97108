"""STL, OBJ and 3MF: one solid in patient millimetres, for printing."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np

from wholeheart.core.vectors import unit
from wholeheart.io.mesh import Colour, Mesh, as_text

_NOTE = "wholeheart, millimetres, SPACE=LPS"  # 3D Slicer reads the space from this.
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_XML = '<?xml version="1.0" encoding="UTF-8"?>\n'
_PACKAGE = "http://schemas.openxmlformats.org/package/2006"
_3MF = "http://schemas.microsoft.com/3dmanufacturing"
_3MF_PACKAGING = {
    "[Content_Types].xml": f"""<Types xmlns="{_PACKAGE}/content-types">
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
<Default Extension="model" ContentType="application/vnd.ms-package.3dmanufacturing-3dmodel+xml"/>
</Types>""",
    "_rels/.rels": f"""<Relationships xmlns="{_PACKAGE}/relationships">
<Relationship Id="model" Target="/3D/3dmodel.model" Type="{_3MF}/2013/01/3dmodel"/>
</Relationships>""",
}


def stl_bytes(mesh: Mesh) -> bytes:
    # Checkers compare each normal with the corners as stored, so round those first.
    stored = mesh.vertices.astype(np.float32)
    facets = np.zeros(len(mesh.faces), _FACET)
    facets["normal"] = unit(Mesh(stored.astype(float), mesh.faces).face_areas)
    facets["corners"] = stored.take(mesh.faces, 0)
    return b"".join(
        [_NOTE.encode().ljust(80, b"\0"), len(facets).to_bytes(4, "little"), facets.data]
    )


def write_obj(name: str, mesh: Mesh, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(f"# {_NOTE}\no {name}\n")
        file.write(as_text("v %.4f %.4f %.4f\n", mesh.vertices))
        file.write(as_text("f %d %d %d\n", mesh.faces + 1))


def write_3mf(
    name: str, mesh: Mesh, colours: Mapping[str, Colour], face_colours: np.ndarray, path: Path
) -> None:
    """`face_colours` holds each face's place in `colours`."""
    materials = "".join(
        f'<base name={quoteattr(material)} displaycolor="#{bytes(colour).hex().upper()}"/>'
        for material, colour in colours.items()
    )
    triangles = np.column_stack([mesh.faces, face_colours])
    model = [
        f'<model unit="millimeter" xmlns="{_3MF}/core/2015/02">\n',
        '<metadata name="Application">wholeheart</metadata>\n',
        f'<resources><basematerials id="1">{materials}</basematerials>\n',
        f'<object id="2" name={quoteattr(name)} type="model" pid="1" pindex="0"><mesh><vertices>\n',
        as_text('<vertex x="%.4f" y="%.4f" z="%.4f"/>\n', mesh.vertices),
        "</vertices><triangles>\n",
        as_text('<triangle v1="%d" v2="%d" v3="%d" pid="1" p1="%d"/>\n', triangles),
        '</triangles></mesh></object></resources><build><item objectid="2"/></build></model>',
    ]
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in (_3MF_PACKAGING | {"3D/3dmodel.model": "".join(model)}).items():
            archive.writestr(zipfile.ZipInfo(member), _XML + text, zipfile.ZIP_DEFLATED, 1)
