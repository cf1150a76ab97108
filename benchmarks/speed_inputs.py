"""Large, small and compressed scans for benchmarks/speed.py, made from the real ones."""

import os
import subprocess
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid

import wholeheart
from wholeheart.core.structures import Label
from wholeheart.core.threads import in_threads
from wholeheart.core.volume import Grid, Volume
from wholeheart.dicom.encoding import decimals
from wholeheart.io.image_files import write_nifti
from wholeheart.io.label_maps import read_label_map

DATA = Path(os.environ["WHOLEHEART_DATA"])
BREAST, LUNG = (DATA / "planning" / name / "dicom.zip" for name in ("breast", "lung1-002"))
CHILD = DATA / "congenital" / "chd-1001.nii.gz"
DCMTK = {"JPEG-LS": "dcmcjpls", "lossless JPEG": "dcmcjpeg", "RLE": "dcmcrle"}
INFANT_SCALE = 0.7  # Of a two-year-old's length.


def make_inputs(folder):
    lung, breast = wholeheart.read_scan(LUNG), wholeheart.read_scan(BREAST)
    for count in (200, 2000):
        long = resized(lung.volume, (count, 512, 512))
        write_nifti(long, folder / f"512 x 512 x {count}.nii.gz")
        write_series(long, lung, folder / f"512 x 512 x {count}")
    write_series(resized(breast.volume, (300, 1024, 1024)), breast, folder / "1024 x 1024 x 300")

    child = wholeheart.read_scan(CHILD).volume.aligned()
    grid = Grid.from_axes(child.grid.shape, child.grid.axes * INFANT_SCALE, (5, -80, 300))
    write_series(Volume(child.array, grid), lung, folder / "infant")

    plain = write_series(lung.volume, lung, folder / "uncompressed")
    for name in (*DCMTK, "JPEG 2000"):
        (folder / name).mkdir()
        in_threads(partial(compress, folder / name), plain.iterdir())


def resized(volume, shape):
    steps = np.divide(volume.grid.shape, shape)
    grid = Grid.from_axes(shape, volume.grid.axes * steps, volume.grid.to_patient((steps - 1) / 2))
    result = Volume(np.empty(shape, np.int16), grid)
    for slab in result.slabs():
        slab.array[:] = np.rint(volume.resample(slab.grid).array)
    return result


def write_series(volume, template, folder):
    """With the real header of `template`, and so in the frame of reference of its dose."""
    folder.mkdir()
    grid, dataset = volume.grid, template.dicom.frames[0].file.header
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.ImageOrientationPatient = decimals((grid.axes / grid.spacing).T[[2, 1]])
    dataset.PixelSpacing = decimals(grid.spacing[1:])
    dataset.RescaleSlope, dataset.RescaleIntercept = 1, -1024
    for index, plane in enumerate(volume.array):
        dataset.ImagePositionPatient = decimals(grid.to_patient((index, 0, 0)))
        dataset.set_pixel_data((plane + 1024).astype(np.uint16), "MONOCHROME2", 16)
        dataset.save_as(folder / f"{index}.dcm", implicit_vr=False, enforce_file_format=True)
    return folder


def compress(folder, source):
    name, target = folder.name, folder / source.name
    if name in DCMTK:
        subprocess.run([DCMTK[name], source, target], check=True)
        return
    dataset = pydicom.dcmread(source)
    stream = imagecodecs.jpeg2k_encode(dataset.pixel_array, codecformat="j2k", reversible=True)
    dataset.PixelData = pydicom.encaps.encapsulate([stream])
    dataset.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    dataset.save_as(target)


def split_labels(result):
    """What `vessels` takes, beside the labels in a folder from `segment`."""
    labels = read_label_map(result)
    array, myocardium = labels.array, int(Label.Myo)
    write_nifti(labels.with_array(array * (array <= myocardium)), result / "inner.nii.gz")
    pool = (array > 0) & (array != myocardium)
    write_nifti(labels.with_array(pool.view(np.uint8)), result / "pool.nii.gz")
