// Two NiiVue scenes over the volumes in the page: three linked planes, and the labels in 3D.
const { Niivue, NVImage, NVMesh, SLICE_TYPE, DRAG_MODE } = niivue;
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const numbers = (text) => text.split(" ").map(Number);
const [heartSwitch, ...labelSwitches] = all("#switches input");

async function makeScene(canvas, options) {
  const scene = new Niivue({
    logLevel: "error",
    dragAndDropEnabled: false,
    showLegend: false,
    viewModeHotKey: "",
    clipPlaneHotKey: "",
    fontColor: [0.8, 0.84, 0.88, 1],
    ...options,
  });
  await scene.attachToCanvas(canvas, true);
  return scene;
}

function readVolume(name) {
  const text = atob(one(`#volume-${name}`).textContent);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  return NVImage.new(bytes.buffer, `${name}.nii.gz`);
}

function makeMesh(scene, { pts, tris }, box) {
  const colour = Uint8Array.of(...numbers(box.dataset.colour), 255);
  return new NVMesh(pts, tris, box.name, colour, 1, true, scene.gl);
}

function colourTable(switches) {
  const colours = [[0, 0, 0], ...switches.map((box) => numbers(box.dataset.colour))];
  const [R, G, B] = [0, 1, 2].map((channel) => colours.map((colour) => colour[channel]));
  const A = [0, ...switches.map((box) => box.checked * 255)];
  return { R, G, B, A, I: [...colours.keys()] };
}

function connectPlanes(planes, [image, labels, heart]) {
  planes.setCustomLayout([
    { sliceType: SLICE_TYPE.AXIAL, position: [0, 0, 0.64, 1] },
    { sliceType: SLICE_TYPE.CORONAL, position: [0.65, 0, 0.35, 0.495] },
    { sliceType: SLICE_TYPE.SAGITTAL, position: [0.65, 0.505, 0.35, 0.495] },
  ]);
  // Adding them one by one would redraw each every time.
  Object.assign(planes, { volumes: [image, labels], back: image, overlays: [labels] });
  const outline = makeMesh(planes, surface(heart, 1), heartSwitch);
  outline.meshShaderIndex = planes.meshShaderNameToNumber("Crosscut");
  planes.meshes = [outline];
  const sliders = all(".slice");

  // NiiVue counts toward the right and the front; the page, like DICOM, toward the left and back.
  const share = (slider, value) => (slider.dataset.axis === "2" ? value : 1 - value);
  planes.onLocationChange = ({ values }) => {
    for (const slider of sliders) {
      const place = share(slider, planes.scene.crosshairPos[slider.dataset.axis]);
      slider.value = Math.floor(place * (Number(slider.max) + 1));
    }
    const box = labelSwitches[values[1].value - 1];
    const name = box ? ` · ${box.parentElement.textContent}` : "";
    one("#readout").value = `${Math.round(values[0].value)}${one("#readout").dataset.unit}${name}`;
  };
  const moveTo = (place) => {
    planes.scene.crosshairPos = place;
    planes.drawScene();
    planes.createOnLocationChange();
  };
  const jumpTo = ([left, back, up]) => moveTo(planes.mm2frac([-left, -back, up]));
  for (const slider of sliders) {
    slider.oninput = () => {
      const place = [...planes.scene.crosshairPos];
      const value = (slider.valueAsNumber + 0.5) / (Number(slider.max) + 1);
      place[slider.dataset.axis] = share(slider, value);
      moveTo(place);
    };
  }
  for (const button of all(".jump")) {
    button.onclick = () => {
      jumpTo(numbers(button.dataset.position));
      one("#planes").scrollIntoView({ block: "nearest" });
    };
  }

  const paint = () => {
    [image.cal_min, image.cal_max] = numbers(one("#window").value);
    const opacity = one("#opacity").valueAsNumber / 100;
    labels.setColormapLabel(colourTable(labelSwitches));
    labels.opacity = opacity;
    outline.visible = heartSwitch.checked && opacity > 0;
    planes.updateGLVolume();
  };
  for (const control of all("#window, #opacity, #switches")) {
    control.addEventListener("input", paint);
  }
  paint();
  jumpTo(numbers(one("#viewer").dataset.centre));
}

function connectModel(model, labels) {
  const [turn, tilt] = all("#turn, #tilt");
  const size = labels.hdr.dims.slice(1, 4);
  const shown = labelSwitches.filter((_, at) => labels.img.includes(at + 1));
  const surfaceOf = (box, low, high) => surface(labels, labelSwitches.indexOf(box) + 1, low, high);
  const isWall = (box) => box.name === "Myo";
  shown.sort((first, second) => isWall(first) - isWall(second)); // What is clear is drawn last.
  model.meshes = shown.map((box) => makeMesh(model, surfaceOf(box), box));

  const paint = () => {
    model.meshes.forEach((mesh, at) => {
      mesh.visible = shown[at].checked && mesh.tris.length > 0;
      mesh.opacity = isWall(shown[at]) && !one("#cut").valueAsNumber ? 0.3 : 1;
    });
    model.drawScene();
  };
  one("#switches").addEventListener("input", paint);
  one("#cut").onchange = one("#cut-from").onchange = () => {
    const [axis, fromHigh] = numbers(one("#cut-from").value);
    const depth = Math.round((size[axis] * one("#cut").valueAsNumber) / 100);
    const [low, high] = [[0, 0, 0], [...size]];
    if (fromHigh) high[axis] -= depth;
    else low[axis] += depth;
    model.meshes.forEach((mesh, at) => {
      Object.assign(mesh, surfaceOf(shown[at], low, high));
      if (mesh.tris.length) mesh.updateMesh(model.gl);
    });
    paint();
  };

  turn.oninput = tilt.oninput = () =>
    model.setRenderAzimuthElevation(turn.valueAsNumber, tilt.valueAsNumber);
  Object.assign(model.scene, {
    volScaleMultiplier: 1.15,
    renderAzimuth: turn.valueAsNumber,
    renderElevation: tilt.valueAsNumber,
  });
  model.onAzimuthElevationChange = (azimuth, elevation) => {
    [turn.value, tilt.value] = [(azimuth + 360) % 360, elevation];
  };
  paint();
}

// Without WebGL 2 the page keeps its still pictures.
if (document.createElement("canvas").getContext("webgl2")) {
  one("#viewer").hidden = false;
  const volumes = await Promise.all(["image", "labels", "heart"].map(readVolume));
  const planes = await makeScene(one("#planes canvas"), {
    isRadiologicalConvention: true,
    sagittalNoseLeft: true,
    dragMode: DRAG_MODE.pan,
    crosshairColor: [1, 1, 1, 0.5],
    crosshairWidth: 0.35,
    crosshairGap: 14,
  });
  connectPlanes(planes, volumes);
  const model = await makeScene(one("#model canvas"), { sliceType: SLICE_TYPE.RENDER });
  connectModel(model, volumes[1]);
  document.body.classList.add("ready");
}
