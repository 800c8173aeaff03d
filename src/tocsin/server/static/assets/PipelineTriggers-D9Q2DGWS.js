import{a2 as s,j as t,an as n}from"./index-ONPObZiM.js";import"./zones-D5h3Jvg5.js";function i(){const{pipeline:r}=s();return t.jsx(n,{pipeline:r},r)}export{i as Component};
