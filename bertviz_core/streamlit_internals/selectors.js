// What our scripts look for in Streamlit's page, none of which it documents. See __init__.py.

export const STREAMLIT = {
  root: "#root",
  app: '[data-testid="stApp"]',
  main: '[data-testid="stMain"]',
  closeSidebar: '[data-testid="stSidebar"][data-collapsed="false"] [data-testid="stSidebarCollapseButton"] button',
  element: ".stElementContainer",
  figure: '[data-testid="stPlotlyChart"], [data-testid="stDataFrame"], .stBidiComponent',
  uploader: '[data-testid="stFileUploader"]',
  uploadedFile: '[data-testid="stFileChip"]',
  uploadError: '[data-testid="stFileChipIconError"]',
  removeUpload: '[data-testid="stFileChipDeleteBtn"] button',
  uploadPath: "/_stcore/upload_file/",
  fontFile: /SourceSans.*Upright/,
  themeStorageKey: `stActiveTheme-${location.pathname}-v2`,
};
