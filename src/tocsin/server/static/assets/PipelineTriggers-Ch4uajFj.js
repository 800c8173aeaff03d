import{Q as r,j as t,aa as e}from"./index-BvRLTE30.js";function o(){const{pipeline:s}=r();return t.jsx(e,{pipeline:s},s)}export{o as Component};
