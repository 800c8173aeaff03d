import{a0 as s,j as t,aj as o}from"./index-CKMSfqnf.js";import"./zones-CnCvOaMm.js";function n(){const{pipeline:r}=s();return t.jsx(o,{pipeline:r},r)}export{n as Component};
