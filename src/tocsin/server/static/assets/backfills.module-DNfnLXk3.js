const n="_bar_1iclb_1",b="_plan_1iclb_15",c="_number_1iclb_31",_={bar:n,plan:b,number:c};export{_ as c};
