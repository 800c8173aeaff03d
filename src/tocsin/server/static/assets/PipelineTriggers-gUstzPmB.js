import{Q as r,j as t,aa as e}from"./index-B_QQBTv-.js";function o(){const{pipeline:s}=r();return t.jsx(e,{pipeline:s},s)}export{o as Component};
