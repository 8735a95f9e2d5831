"""HTML reports and Plotly charts of forecasts, backtests and histories."""
