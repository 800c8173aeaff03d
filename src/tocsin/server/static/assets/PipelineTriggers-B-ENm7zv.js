import{_ as s,j as t,ag as o}from"./index-BUuuaUJw.js";import"./zones-CnCvOaMm.js";function n(){const{pipeline:r}=s();return t.jsx(o,{pipeline:r},r)}export{n as Component};
