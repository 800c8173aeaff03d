import{a3 as s,j as t,ak as o}from"./index-3q9Hzes5.js";import"./zones-D5h3Jvg5.js";function n(){const{pipeline:r}=s();return t.jsx(o,{pipeline:r},r)}export{n as Component};
