package capacity

import "k8s.io/utils/clock"

func (c *Controller) SetClock(clk clock.PassiveClock) { c.clock = clk }
