import{V as s,j as t,ad as o}from"./index-8Wxuj8Il.js";import"./zones-CnCvOaMm.js";function n(){const{pipeline:r}=s();return t.jsx(o,{pipeline:r},r)}export{n as Component};
