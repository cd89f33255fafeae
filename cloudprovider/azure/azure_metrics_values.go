package azure

import "github.com/prometheus/client_golang/prometheus"

const metricPrefix = "azure_autoscaler_"

func gauge[N int | float64](desc *prometheus.Desc, value N, labels ...string) prometheus.Metric {
	return constant(desc, prometheus.GaugeValue, float64(value), labels...)
}

func counter[N int | float64](desc *prometheus.Desc, value N, labels ...string) prometheus.Metric {
	return constant(desc, prometheus.CounterValue, float64(value), labels...)
}

func constant(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) prometheus.Metric {
	metric, err := prometheus.NewConstMetric(desc, kind, value, labels...)
	if err != nil {
		return prometheus.NewInvalidMetric(desc, err)
	}
	return metric
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
