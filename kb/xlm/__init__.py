"""xLM 1.0 (Simitsis and Wilkinson, HPE-2016-90): the model of a flow, and its encodings."""
