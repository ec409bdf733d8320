<timer name = "main"> 10 
  <value clock="gettimeofday" unit="secs">10</value>
  <value clock="getrusage" unit="secs">20</value>
  <value clock="cycle" unit="secs">2.6e+10</value>

  <timer name = "Evolve"> 9.5 
    <value clock="gettimeofday" unit="secs">9.5</value>
    <value clock="getrusage" unit="secs">19</value>
    <value clock="cycle" unit="secs">2.47e+10</value>

    <timer name = "RHS&lt;4&gt;"> 8.5 
      <value clock="gettimeofday" unit="secs">8.5</value>
      <value clock="getrusage" unit="secs">17</value>
      <value clock="cycle" unit="secs">2.21e+10</value>
</timer>
    <timer name = "syncs"> 0.5 
      <value clock="gettimeofday" unit="secs">0.5</value>
      <value clock="getrusage" unit="secs">1</value>
      <value clock="cycle" unit="secs">1.3e+09</value>

      <timer name = "barrier"> 0.25 
        <value clock="gettimeofday" unit="secs">0.25</value>
        <value clock="getrusage" unit="secs">0.5</value>
        <value clock="cycle" unit="secs">6.5e+08</value>
</timer>
    </timer>
  </timer>
</timer>
