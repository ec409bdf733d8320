<timer name = "main"> 10 
  <value clock="gettimeofday" unit="secs">10</value>
  <value clock="getrusage" unit="secs">20</value>
  <value clock="cycle" unit="secs">2.6e+10</value>

  <timer name = "Evolve"> 9.5 
    <value clock="gettimeofday" unit="secs">9.5</value>
    <value clock="getrusage" unit="secs">19</value>
    <value clock="cycle" unit="secs">2.47e+10</value>

    <timer name = "RHS&lt;4&gt;"> 5 
      <value clock="gettimeofday" unit="secs">5</value>
      <value clock="getrusage" unit="secs">10</value>
      <value clock="cycle" unit="secs">1.3e+10</value>
</timer>
    <timer name = "syncs"> 4 
      <value clock="gettimeofday" unit="secs">4</value>
      <value clock="getrusage" unit="secs">8</value>
      <value clock="cycle" unit="secs">1.04e+10</value>

      <timer name = "barrier"> 2 
        <value clock="gettimeofday" unit="secs">2</value>
        <value clock="getrusage" unit="secs">4</value>
        <value clock="cycle" unit="secs">5.2e+09</value>
</timer>
    </timer>
  </timer>
</timer>
