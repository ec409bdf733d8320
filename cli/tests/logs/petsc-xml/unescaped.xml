<?xml version="1.0" encoding="UTF-8"?>
<root>
<petscroot>
<runspecification desc="Run Specification">
<nprocesses desc="Number of processes">4</nprocesses>
</runspecification>
<globalperformance desc="Global performance">
<time desc="Time (sec)">
<max>1.000000e+01</max>
<ratio>1.000000</ratio>
<average>1.000000e+01</average>
</time>
</globalperformance>
<timertree desc="Timings tree">
<totaltime>10.000000</totaltime>
<event>
<name>Solve<double> & co</name>
<time>
<value>90</value>
</time>
<ncalls>
<value>0.333333</value>
</ncalls>
<events>
<event>
<name>VecNorm</name>
<time>
<avgvalue>50.</avgvalue>
<minvalue>20.</minvalue>
<maxvalue>80.</maxvalue>
<minloc>0</minloc>
<maxloc>3</maxloc>
</time>
<ncalls>
<value>13.</value>
</ncalls>
</event>
<event>
<name>self</name>
<time>
<value>40</value>
</time>
</event>
</events>
</event>
<event>
<name>self</name>
<time>
<value>10</value>
</time>
</event>
</timertree>
</petscroot>
</root>
