.PHONY: bench
bench: ## Measure cost, speed and scale, which takes several hours (FOCUS and CASE are regexps that narrow it; see docs/reference/performance.md)
	go build -o bin/bench ./test/bench
	@exec bin/bench -focus='$(subst ','\'',$(value FOCUS))' -case='$(subst ','\'',$(value CASE))' -seed=$(SEED) $(if $(HOUR),-hour=$(HOUR)) $(if $(TRACE),-trace='$(TRACE)')
